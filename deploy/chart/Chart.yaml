apiVersion: v2
name: zenith-bus
description: An event bus for approval workflows, as API and worker processes on your PostgreSQL
type: application
version: 0.1.0
kubeVersion: ">=1.21.0-0"
