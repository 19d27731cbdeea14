"""What a skill is. Pure, with no I/O.

- The manifest: `model`, with `fields`, `versions`, `executors/` and `hashing`.
- Reading one: `documents` turns bytes into values, and `reading` takes those through `normalising`,
  the model and `coherence`.
- Storing one: `storage`, and `stored_manifest` to load what any release stored.
- Its JSON Schemas: `schema_checks` says whether one may be registered, `schemas` validates values, and
  `schema_graph` walks them. `arguments` checks a call, with `mending`.
- Its JMESPath and Jinja: `rules`, `templates` and `wiring`.
- Built on these: `diff/` compares versions, `lint/` advises, `bundles/` reads and writes folders, and
  `importers/` converts OpenAPI and MCP.
"""
