"""Tables as spreadsheets save them, in and out."""
