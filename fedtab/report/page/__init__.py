"""report.html, made from `template.html` and `style.css`."""
