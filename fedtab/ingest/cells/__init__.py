"""Reading a column's cells: cleaning them, and parsing them as numbers, dates or categories."""
