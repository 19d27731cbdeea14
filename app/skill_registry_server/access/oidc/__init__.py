"""Company sign-in, through an OpenID Connect provider. Loaded only when one is configured."""
