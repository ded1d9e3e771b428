"""The functions of arrays, under the names that the Array API gives them."""
