"""The public estimators and functions. They check arguments and assemble the layers below."""
