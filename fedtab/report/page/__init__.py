"""report.html and the model cards, made from the templates and `style.css` in this folder."""
