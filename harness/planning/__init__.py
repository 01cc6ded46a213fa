"""From a grid file to its runs, systems and ensembles."""
