"""The rules: catalogue, consent choices and effective scope. Pure: no I/O, Flask or SQL."""
