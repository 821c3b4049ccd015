from socket import getfqdn
from socket import getfqdn as get_hostname

__all__ = ["get_hostname", "getfqdn"]
