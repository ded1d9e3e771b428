"""Range analysis is sound: the compiler's own rules, run on symbolic integers."""
