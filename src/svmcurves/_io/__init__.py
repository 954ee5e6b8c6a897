"""Files: tables, the LIBSVM format, model archives and the trial store."""
