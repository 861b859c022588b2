"""Running a user's agent in a process of its own, and the child processes that this and all parallel work use."""
