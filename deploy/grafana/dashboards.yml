apiVersion: 1
providers:
  - name: driftwake
    folder: driftwake
    folderUid: driftwake
    type: file
    options:
      path: /etc/driftwake/dashboards
