"""What any simulator needs in order to be an ACES backend. Nothing here knows which simulator that is."""
