"""People's pages: a Flask app with one thin blueprint for each."""
