"""The JMESPath and Jinja in a manifest."""
