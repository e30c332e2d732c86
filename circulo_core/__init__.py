"""What two or more services need. Each module is named for its one job."""
