apiVersion: v2
name: rocetop
description: Passive RDMA flow accounting on every node
type: application
version: 0.2.0
appVersion: 0.2.0
