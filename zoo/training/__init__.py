"""The one training loop, and the steps of it that methods override."""
