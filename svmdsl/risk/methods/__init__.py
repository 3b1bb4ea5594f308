"""The methods that minimise a risk. None of them knows a particular loss."""
