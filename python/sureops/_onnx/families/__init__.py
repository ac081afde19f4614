"""A file for each family. Each translation follows the rule in the family's header."""
