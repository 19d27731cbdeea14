"""What a skill is: its model, reading, schemas, contract diff and lint. Pure, with no I/O."""
