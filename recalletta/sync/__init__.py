"""The client's side of sync: the account, uploading, pulling, shares and the service's HTTP client."""
