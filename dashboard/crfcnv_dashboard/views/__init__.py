"""The views of the dashboard. They display the state of a Store, and hold no analysis."""
