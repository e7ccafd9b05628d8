class Refusal(Exception):
    """Input that can't be recorded. The message gives the cause and the way out."""
