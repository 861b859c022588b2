"""What a report says of CAGE-2's episodes, step by step."""
