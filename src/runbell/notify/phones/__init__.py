"""Services on which a person can answer a notice. Runbell only calls out to them, and opens no port."""
