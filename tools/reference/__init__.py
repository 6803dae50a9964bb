"""What each stage must give: whole images in float64, sharing nothing with the product.

The system tests and tools/bench both judge Millrace by this package.
"""
