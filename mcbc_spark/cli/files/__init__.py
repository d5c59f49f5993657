"""Tables in and out of files and catalogs."""
