"""The operations of a Swagger 2.0 or OpenAPI 3 document as manifests."""
