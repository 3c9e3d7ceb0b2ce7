"""The operations that users call; each joins the layers below."""
