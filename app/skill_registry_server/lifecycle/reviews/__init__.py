"""Review: submitting a draft, approving or rejecting it, comments, and what a reviewer is shown."""
