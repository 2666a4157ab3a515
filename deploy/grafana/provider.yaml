apiVersion: 1
providers:
  - name: regulars
    type: file
    options:
      path: /etc/grafana/dashboards
