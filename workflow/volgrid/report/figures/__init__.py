"""Static figures. Only `gallery` and what it imports load matplotlib and seaborn."""
