"""What can stand in the workflow's place for turbulence."""
