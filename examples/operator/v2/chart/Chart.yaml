apiVersion: v2
name: widgets
version: 2.0.0
