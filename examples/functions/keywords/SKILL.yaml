# A manifest written out, with a script that knows nothing of the registry.
name: count_keywords
permission_level: read
description: Use when someone wants the most frequent words of a piece of text.
when_not_to_use: The text should be summarised or translated.
input:
  - name: text
    type: string
    required: true
    description: The text, exactly as it was given.
  - name: top
    type: integer
    minimum: 1
    maximum: 20
    default: 3
    description: How many words to return.
output:
  - name: keywords
    type: array
examples:
  - input: What keeps coming up in "late parcel, late refund"?
    output: {text: "late parcel, late refund"}
entry:
  script: run.py
  method: count
