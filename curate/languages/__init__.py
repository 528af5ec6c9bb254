"""Language codes, the models that identify a language, and the settings that rules take by language."""
