controllers:
  k8s:
    models:
      admin/web:
        uuid: 11111111-2222-4333-8444-555555555555
        type: caas
    current-model: admin/web
