"""The example jobs of configs/, and made-up pictures for them. Tests and the gallery use both."""
