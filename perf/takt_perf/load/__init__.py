"""An open-loop load generator: `traffic` plans requests, `generator` sends them, `report` sums them up."""
