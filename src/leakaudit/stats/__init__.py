"""Statistics on two arrays of scores, the members' and the non-members'."""
