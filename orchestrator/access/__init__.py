"""Who a request is from, and what they may do. Every front end asks `rights.rights_of`."""
