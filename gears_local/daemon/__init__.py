"""`gears run`: the sync pass for ever, in whichever process wins the election."""
