name: toy
