"""The jobs of the stages that `core_plan` plans, and the steps that the analyses' jobs share."""
