"""What a report says of CAGE-4's episodes, step by step."""
