"""The Lightning module, data module and callbacks that every recipe shares."""
