"""Each module holds a Typer `app`, and imports heavy code only inside its commands."""
