"""Reading tables as people and programs save them, whatever they are about."""
