"""Small vectors and matrices. Each record only adds fields to a base, which serves both widths."""
