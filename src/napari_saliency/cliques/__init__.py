"""Stentiford's model: what pops out is what no matching clique covers."""
