"""What every RPC needs: authentication, validation, limits and paging."""
