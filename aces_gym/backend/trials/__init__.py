"""A study in ACES's terms: its compile request, a trial on the control plane, and the trial's record."""
