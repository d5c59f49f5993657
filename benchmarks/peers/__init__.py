"""What a competent user would write without this library. Every peer gets all cores."""
