"""The published conformance suite on our live target."""
